"""Upper limits, unified intervals and the significance of a signal."""
