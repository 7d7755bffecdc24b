define double @f(ptr noalias %x, i64 %n) {
entry:
  %a = load double, ptr %x
  %y = fmul double %a, %a
  ret double %y
}
