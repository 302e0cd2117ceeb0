"""What a draw runs under in any process: serialization, thread limits and captured warnings."""
