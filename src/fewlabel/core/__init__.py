"""What every layer needs: errors, digests and safe files."""
