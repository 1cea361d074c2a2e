"""What the nodes share. Each file of the folder above is one decision."""
