/* What library.c defines. That file is compiled apart, so that gradalog sees none of the bodies. */
#include <errno.h>
#include <fenv.h>
#include <stdio.h>

/* These have rules in library.dl, or registered ones. */
double lib_softplus(double v);
double lib_blend(double a, int k, double b);
int lib_largest(const double *v, int n);
void lib_ranks(const double *v, int n, int *ranks);
int lib_ticket(void);
FILE *lib_sink(void);
int lib_sunk_above(void);
double lib_cube(double v);
double lib_norm(const double *v, int n);
void lib_squares(double *out, const double *in, int n);

/* These have none. */
__attribute__((pure)) int lib_count_above(const double *v, int n);
__attribute__((const)) int lib_scramble(int k);
void lib_reset(void);
