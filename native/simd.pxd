# simd.h, as Cython reads it.

cdef extern from "simd.c" nogil:
    ctypedef struct Job "Scan":
        const unsigned char *codes
        const Py_ssize_t *groups
        const unsigned char *costs
        Py_ssize_t count
        Py_ssize_t size

    void scan_cases(Job scan, unsigned short *losses, unsigned short *minima)
    Py_ssize_t collect_rows(
        const unsigned short *losses, Py_ssize_t first, unsigned short least, unsigned short most,
        Py_ssize_t *rows, Py_ssize_t count)
    bint choose_scanner(const char *name)
