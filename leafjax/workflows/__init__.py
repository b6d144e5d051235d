"""What each command does, told in the parts below it."""
