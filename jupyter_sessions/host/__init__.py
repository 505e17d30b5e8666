"""The program that owns a store: its runs, and the routes to them."""
