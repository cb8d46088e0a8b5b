class Mirror:
    @classmethod
    def from_settings(cls, store, settings): return None
