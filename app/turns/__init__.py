"""Starts, decides, follows and queries turns. The layers above use it through `facade.Turns`."""
