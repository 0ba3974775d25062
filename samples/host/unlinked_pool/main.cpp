void use_pool();

int main() { use_pool(); }
