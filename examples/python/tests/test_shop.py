import unittest

from shop import total


class Total(unittest.TestCase):
    def test_adds_the_prices(self):
        self.assertEqual(total([250, 750]), 1000)

    def test_a_discount_rounds_down(self):
        self.assertEqual(total([999], discount_percent=10), 899)
