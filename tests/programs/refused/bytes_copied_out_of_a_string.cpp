// refuse: bytes_copied_out_of_a_string\.cpp:\d+: .*text or bytes
#include <string>
double __enzyme_autodiff(void *, ...);
static double f(double x) {
  std::string message;
  double square = x * x, back;
  message.append((const char *)&square, sizeof square);
  message.copy((char *)&back, sizeof back);
  return back * x;
}
int main() { return __enzyme_autodiff((void *)f, 2.0) != 12; }
