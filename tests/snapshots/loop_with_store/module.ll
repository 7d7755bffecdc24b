define double @f(ptr noalias %x, i64 %n) {
entry:
  %first = load double, ptr %x
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi double [ %first, %entry ], [ %added, %loop ]
  %p = getelementptr double, ptr %x, i64 %i
  %a = load double, ptr %p
  %b = load double, ptr %x
  %term = fmul double %a, %b
  store double %term, ptr %p
  %added = fadd double %sum, %term
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop

exit:
  %total = phi double [ %added, %loop ]
  %last = load double, ptr %x
  %y = fmul double %total, %last
  ret double %y
}
