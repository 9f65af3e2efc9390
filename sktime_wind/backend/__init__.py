"""What every network shares: windows, scaling, the output head, losses, training and devices."""
