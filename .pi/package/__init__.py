"""What Pi loads, shipped inside the wheel."""
