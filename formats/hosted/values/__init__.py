"""Tells credentials from settings among a program's arguments and variables, and makes secrets of them."""
