"""What is done to decoded values before they are stored."""
