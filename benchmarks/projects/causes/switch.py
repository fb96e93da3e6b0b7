HEAD = False
