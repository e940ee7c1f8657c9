"""Starts an agent on a drawn arm, with no proxy, and later joins the draw to the agent's own logs.

Only `joins` and `steering` may import the store or anything else that is slow to load.
"""
