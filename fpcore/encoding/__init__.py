"""Turns a source's rows into integer baskets. Every reader ends here."""
