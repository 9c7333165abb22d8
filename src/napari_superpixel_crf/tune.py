class _T(dict):
    def __call__(self, k, d): return self.get(k, d)
T = _T()
