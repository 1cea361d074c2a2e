"""Make the weights that ship in the package. Run `python -m recipes.NAME --help`."""
