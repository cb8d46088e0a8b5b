"""What every layer needs: errors, checks, digests and safe files."""
