"""Amazon Braket, called at the level that keeps our client tokens."""
