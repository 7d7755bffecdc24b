define double @f(ptr noalias %x, i64 %n) {
entry:
  %p = getelementptr double, ptr %x, i64 %n
  %a = load double, ptr %x
  %b = load double, ptr %p
  %y = fmul double %a, %b
  ret double %y
}
