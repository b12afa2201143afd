"""The window process: the main window, with its menus, sidebar and empty states."""
