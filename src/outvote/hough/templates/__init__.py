"""Any given outline, over position, rotation and scale."""
