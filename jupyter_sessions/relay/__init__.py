"""The far end of an `ssh` or `via` target. A host elsewhere runs it, and reaches the host here through it.

It keeps nothing: a relay may end at any moment, and the next one goes on from the offset that it is given.
"""
