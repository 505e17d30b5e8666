"""Tests of a running server, whose address is in $URL."""

import json
import os
import unittest
from urllib.error import HTTPError
from urllib.request import urlopen


class Server(unittest.TestCase):
    def get(self, path):
        with urlopen(os.environ["URL"] + path) as reply:
            return reply.read().decode()

    def test_calendar_is_the_front_page(self):
        self.assertIn("When to sow", self.get(""))

    def test_december_has_two_plants(self):
        self.assertEqual(json.loads(self.get("api/12")), ["Broad bean", "Garlic"])

    def test_month_13_is_not_found(self):
        with self.assertRaises(HTTPError) as refusal:
            self.get("api/13")
        refusal.exception.close()
        self.assertEqual(refusal.exception.code, 404)
