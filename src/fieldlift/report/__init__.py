"""Boards and sessions as terminal text, JSON and HTML. It chooses the words, and computes no estimate."""
