"""The kernel and the estimators, for scikit-learn and Qiskit. Their inputs are angles."""
