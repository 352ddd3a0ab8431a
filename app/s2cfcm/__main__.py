from s2cfcm.commands import main

main()
