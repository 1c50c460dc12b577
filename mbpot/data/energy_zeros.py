def find_two_zeros(f):
    return ()
