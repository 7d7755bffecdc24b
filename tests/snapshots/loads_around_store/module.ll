define double @f(ptr noalias %x, i64 %n) {
entry:
  %p = getelementptr double, ptr %x, i64 %n
  %a = load double, ptr %x
  %b = load double, ptr %p
  %before = fmul double %a, %b
  store double %before, ptr %p
  %c = load double, ptr %x
  %d = load double, ptr %p
  %after = fmul double %c, %d
  %y = fmul double %before, %after
  ret double %y
}
