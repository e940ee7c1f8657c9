"""Second opinions on the machine's labels: a person's review, and an LLM judge."""
