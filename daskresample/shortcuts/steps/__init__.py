"""What each transformer becomes under a block of draws."""
