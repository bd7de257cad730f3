"""What a kernel costs on each emulated lattice, and how good it is if the gates are worse."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from trials import SIZES, experiment, header, kernel_error, row

import qjobs
from qjobs.analysis.device import examine_unlabelled
from qjobs.jobs.creation import create_run
from qjobs.keywords import read_options
from qjobs.options import JobOptions
from qjobs.plan.design import Design
from qjobs.plan.planning import Planned
from qjobs.plan.setup import Setup
from qjobs.plan.thrift import plan_table
