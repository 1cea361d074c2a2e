"""What every layer uses: passages, filters, files, and logic that runs sync or async."""
