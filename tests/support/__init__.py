"""What the tests share: a sandbox, real hosts in it, and clients for their routes."""
