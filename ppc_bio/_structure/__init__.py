"""What knowledge-informed priors and their diagnostics share. Nothing here needs PyMC."""
