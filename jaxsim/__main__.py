from jaxsim._cli import main

main()
