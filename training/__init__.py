"""What makes the learned matcher's weights. See README.md."""
