// What a zero alpha or beta multiplies reaches neither a result nor its derivative, and yet the
// factors have their slopes there.
// flags: -lblas
#include <cblas.h>

#include "../expect.h"

void __enzyme_fwddiff(void *, ...), __enzyme_autodiff(void *, ...);
extern int enzyme_const;

typedef struct { double alpha, beta, a[4], x[4], y[4]; } Operands;
enum { AXPY = 4 };

static void update(Operands *o, int which) {
  int form = which % 2 ? CblasTrans : CblasNoTrans;
  if (which == AXPY) cblas_daxpy(2, o->alpha, o->x, -1, o->y, 1);
  else if (which < 2) cblas_dgemv(CblasColMajor, form, 2, 2, o->alpha, o->a, 2, o->x, 1, o->beta, o->y, 1);
  else cblas_dgemm(CblasColMajor, form, CblasNoTrans, 2, 2, 2, o->alpha, o->a, 2, o->x, 2, o->beta, o->y, 2);
}

static void set(double *four, double value) { four[0] = four[1] = four[2] = four[3] = value; }

static double scaled(double y0, double alpha, const double *a) {
  double y[1] = {y0};
  cblas_dgemv(CblasColMajor, CblasNoTrans, 1, 1, alpha, a, 1, a, 1, 2, y, 1);
  cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, 1, 1, 1, alpha, a, 1, a, 1, 1, y, 1);
  cblas_daxpy(1, alpha, a, 1, y, 1);
  return y[0] * y[0];
}

double __enzyme_autodiff_scalar(void *, ...), __enzyme_fwddiff_scalar(void *, ...);

static double slope(double alpha, const double *a) {
  return __enzyme_autodiff_scalar(scaled, 1.0, enzyme_const, alpha, enzyme_const, a);
}

int main(void) {
  // Where alpha has no derivative, the operands need not exist. An outer request may give it one.
  volatile double zero = 0;
  double three = 3, *volatile nowhere = 0;
  EXPECT(slope(zero, nowhere), 8);
  EXPECT(__enzyme_fwddiff_scalar(slope, zero, 1.0, enzyme_const, &three), 4 * 21);

  for (int which = 0; which <= AXPY; which++) {
    const Operands numbers = {0, 0, {1, 2, 3, 4}, {5, 6, 7, 8}, {9, 10, 11, 12}};
    double product = which == AXPY ? 6 : which % 2 ? 17 : 23, old = which == AXPY ? 0 : 9;

    Operands o = numbers, d = {1, 100};
    __enzyme_fwddiff(update, &o, &d, enzyme_const, which);
    EXPECT(d.y[0], product + 100 * old);
    o = numbers, d = (Operands){.y = {1}};
    __enzyme_autodiff(update, &o, &d, enzyme_const, which);
    EXPECT(d.alpha, product);
    EXPECT(d.beta, old);

    for (int spoil_values = 0; spoil_values < 2; spoil_values++) {
      Operands unset = numbers;
      if (spoil_values) set(unset.a, NAN), set(unset.x, INFINITY);
      if (spoil_values && which != AXPY) set(unset.y, NAN);
      o = unset, d = (Operands){0};
      set(d.a, NAN), set(d.x, INFINITY), set(d.y, which == AXPY ? 0 : NAN);
      __enzyme_fwddiff(update, &o, &d, enzyme_const, which);
      EXPECT(o.y[0], 9 - old);
      EXPECT(d.y[0], 0);
      o = unset, d = (Operands){.y = {1, 1}};
      __enzyme_autodiff(update, &o, &d, enzyme_const, which);
      for (int i = 0; i < 4; i++) EXPECT(fabs(d.a[i]) + fabs(d.x[i]), 0);
      EXPECT(d.y[0], which == AXPY);
    }
  }
}
