class WholeSlide:
    areas = None

    def __init__(self, *a):
        pass
