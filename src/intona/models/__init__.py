"""Every model behind one interface. Imports only torch, NumPy, SciPy and scikit-learn."""
