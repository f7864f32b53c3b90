"""The search for arguments at which a claim differs from q*, where neither holds an integral."""
