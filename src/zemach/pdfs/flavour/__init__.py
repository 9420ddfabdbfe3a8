"""Rates in which a neutral meson and its antiparticle mix or interfere, and their tags."""
