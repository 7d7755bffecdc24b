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

int main(void) {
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
