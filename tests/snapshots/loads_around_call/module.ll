define double @f(ptr noalias %x, i64 %n) {
entry:
  %p = getelementptr double, ptr %x, i64 %n
  %a = load double, ptr %x
  %b = load double, ptr %p
  %before = fmul double %a, %b
  call void @put(ptr %p, double %before)
  %c = load double, ptr %x
  %d = load double, ptr %p
  %after = fmul double %c, %d
  %y = fmul double %before, %after
  ret double %y
}

define internal void @put(ptr %to, double %value) {
entry:
  store double %value, ptr %to
  ret void
}
