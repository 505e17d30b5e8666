"""The far end of an ssh target. Another machine's host runs it, and reaches this machine's host through it.

It keeps nothing: a relay may end at any moment, and the next one goes on from the offset that it is given.
"""
