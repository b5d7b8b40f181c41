"""Where calibrated cameras stand, and how they turn."""
