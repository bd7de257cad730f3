"""What to measure, and how to estimate a kernel from it."""
