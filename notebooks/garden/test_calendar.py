import unittest

from build import months, page


class Calendar(unittest.TestCase):
    def test_season_within_a_year(self):
        self.assertEqual(months(3, 5), [3, 4, 5])

    def test_season_over_the_new_year(self):
        self.assertEqual(months(11, 1), [11, 12, 1])

    def test_month_13_is_refused(self):
        with self.assertRaises(ValueError):
            months(1, 13)

    def test_names_stay_text(self):
        self.assertIn("Peas &amp; beans", page({"Peas & beans": [4]}))
