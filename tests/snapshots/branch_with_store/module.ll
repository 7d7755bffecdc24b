define double @f(ptr noalias %x, i64 %n) {
entry:
  %p = getelementptr double, ptr %x, i64 %n
  %a = load double, ptr %x
  %positive = icmp sgt i64 %n, 0
  br i1 %positive, label %then, label %else

then:
  %b = load double, ptr %p
  %c = load double, ptr %x
  %t = fmul double %b, %c
  store double %t, ptr %x
  br label %merge

else:
  %d = load double, ptr %x
  br label %merge

merge:
  %chosen = phi double [ %t, %then ], [ %d, %else ]
  %e = load double, ptr %x
  %part = fmul double %a, %chosen
  %y = fmul double %part, %e
  ret double %y
}
