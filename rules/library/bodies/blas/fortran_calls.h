// How Fortran's interface takes its arguments: by address, with the letters' lengths at the end.
// A library with 32-bit integers finds the same numbers in the first half of ours.
#ifndef INTEGER
#define INTEGER const long *
#define SCALAR const T *
#define OPTION const char *
#define LAYOUT
#define LENGTHS , size_t, size_t, size_t, size_t

#define AS_INTEGER(n) &(long){n}
#define AS_SCALAR(x) &(T){x}
#define AS_OPERATION(letter) &(char){letter}
#define AS_TRIANGLE AS_OPERATION
#define AS_DIAGONAL AS_OPERATION
#define AS_SIDE AS_OPERATION
#define IN_COLUMNS
#define OF_ONE_LETTER , 1, 1, 1, 1
#endif
