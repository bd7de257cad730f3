"""The published work that a report's Methods may cite. Each method's own module names its own."""

from typing import NamedTuple


class Citation(NamedTuple):
    in_text: str
    reference: str


CORTES = Citation("Cortes et al., 2012", "Cortes, Mohri and Rostamizadeh (2012), JMLR 13.")
HAVLICEK = Citation(
    "Havlíček et al., 2019",
    "Havlíček et al. (2019), Supervised learning with quantum-enhanced feature spaces, "
    "Nature 567(7747), 209–212.",
)
HUANG = Citation(
    "Huang et al., 2021",
    "Huang et al. (2021), Power of data in quantum machine learning, "
    "Nature Communications 12(1), 2631.",
)
JONES = Citation("Jones and Gacon, arXiv:2009.02823", "Jones and Gacon, arXiv:2009.02823.")
MOTTONEN = Citation("Möttönen et al., quant-ph/0407010", "Möttönen et al., arXiv:quant-ph/0407010.")
STUEHLER = Citation(
    "Stühler et al., 2024",
    "Stühler et al. (2024), Evaluating Quantum Support Vector Regression Methods for Price "
    "Forecasting Applications, doi:10.5220/0012351400003636.",
)
SUZUKI = Citation(
    "Suzuki et al., 2024",
    "Suzuki, Hasebe and Miyazaki (2024), Quantum support vector machines for classification and "
    "regression on a trapped-ion quantum computer, doi:10.1007/s42484-024-00165-0.",
)
