"""Which model really works best as your agent, from your own agent logs."""
